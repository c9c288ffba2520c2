from splitwood.cli import main

main()
