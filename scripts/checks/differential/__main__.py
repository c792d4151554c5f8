from scripts.checks.differential.command import main

if __name__ == "__main__":
    main()
