package api

func sweepRoutes() []Route { return nil }
