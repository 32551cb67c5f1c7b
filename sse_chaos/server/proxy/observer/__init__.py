"""The observer: a script that the proxy adds to pages during a hunt, and that reports on them."""
