from conceptviews.cli.main import main

main()
