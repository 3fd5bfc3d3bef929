from tidegate_cli.main import main

main()
