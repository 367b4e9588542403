package api

func findingRoutes() []Route { return nil }
