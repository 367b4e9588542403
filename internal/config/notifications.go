package config

// EventKinds are the events that a Notification can ask for.
var EventKinds = []string{"new_finding", "urgent_lead", "run_stuck", "run_incomplete", "quota_threshold", "sweep_ended"}

// Notification is one receiver. Exactly one of Webhook and Slack is set.
type Notification struct {
	Webhook *Webhook `json:"webhook"`
	Slack   *Slack   `json:"slack"`
	// Events are from EventKinds. None means all.
	Events []string `json:"events"`
	// Teams keeps only those teams' events. None means all, and the organisation's too.
	Teams []string `json:"teams"`
}

// Webhook receives signed JSON. Exactly one of URL and URLEnv is set.
type Webhook struct {
	URL       string `json:"url"`
	URLEnv    string `json:"url_env"`
	SecretEnv string `json:"secret_env"`
}

// Slack is an incoming webhook, whose URL is a secret.
type Slack struct {
	URLEnv string `json:"url_env"`
}
