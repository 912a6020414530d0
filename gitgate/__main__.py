from gitgate.cli.main import main

main()
