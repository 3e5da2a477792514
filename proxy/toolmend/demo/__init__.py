"""The demonstration: a stand-in for the API, and the traffic that is sent to it."""
