"""Code that tests share: offline runs, scripted upstreams, a raw client, proxy processes."""
