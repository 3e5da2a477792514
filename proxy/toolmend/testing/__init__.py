"""A stand-in for the Messages API: it refuses what the real one is known to refuse, and plays a small model.

It is the judge of toolmend's repairs, so it shares no code with them: nothing here imports the rest of
toolmend. It was written from the API's documentation, the SDK's types and public reports of errors.
"""
