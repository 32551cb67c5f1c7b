"""Lets rules act on one direction of a WebSocket. wsproto reads and writes the frames.

    sender -> Unframed -> the stream and its rules -> Reframed -> receiver

Until a fault acts, the stream writes what it reads, and `Reframed` sends the sender's own bytes in
place of those writes. From then on it frames the writes itself, without compression, which
`permessage-deflate` allows for any message. Pings and pongs go around the stream. A close frame
ends the stream, as does a frame that cannot be read, and from there on all bytes pass as they are.
"""
