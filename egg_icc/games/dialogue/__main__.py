from egg_icc.games.dialogue import main

if __name__ == "__main__":
    main()
