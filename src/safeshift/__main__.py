from safeshift.cli.main import main

main()
