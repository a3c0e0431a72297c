from tagreuse.cli import main

main(prog_name="tagreuse")
