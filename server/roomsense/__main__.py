from roomsense.cli.main import main

main()
