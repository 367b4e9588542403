package api

func graphRoutes() []Route { return nil }
