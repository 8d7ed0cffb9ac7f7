from egg_icc.games.repeated import main

if __name__ == "__main__":
    main()
