package api

func assistRoutes() []Route { return nil }
