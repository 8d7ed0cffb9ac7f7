from egg_icc.games.teaching import main

if __name__ == "__main__":
    main()
