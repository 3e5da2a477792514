"""toolmend inside an SDK client. It is not named `middleware`, which is the function that makes it."""
