from .cli.sweep_command import main

if __name__ == "__main__":
    main()
