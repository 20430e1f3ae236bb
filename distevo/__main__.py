from distevo.cli import main

main()
