package api

func accessRoutes() []Route { return nil }
