from vecmetric.cli import main

main()
