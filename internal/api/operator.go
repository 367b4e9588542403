package api

func operatorRoutes() []Route { return nil }
