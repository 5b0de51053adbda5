from jointdash.cli import main

main()
