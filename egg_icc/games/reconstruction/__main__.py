from egg_icc.games.reconstruction import main

if __name__ == "__main__":
    main()
