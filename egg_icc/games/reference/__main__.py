from egg_icc.games.reference import main

if __name__ == "__main__":
    main()
