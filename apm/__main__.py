from apm.cli.main import main

main()
