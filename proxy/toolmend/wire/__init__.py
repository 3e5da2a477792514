"""The Messages format: views of requests and replies, byte splicing, SSE framing and errors."""
