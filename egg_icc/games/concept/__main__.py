from egg_icc.games.concept import main

if __name__ == "__main__":
    main()
