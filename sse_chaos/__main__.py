from sse_chaos.cli import main

main()
