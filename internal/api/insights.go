package api

func insightRoutes() []Route { return nil }
