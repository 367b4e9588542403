// Package sim is a test double for model providers: an HTTP server that speaks
// Anthropic Messages, OpenAI Responses and Chat Completions, and takes any key.
//
// It enforces the providers' rules, accounts for their prompt caches and rate
// limits, and keeps a bill. It shares no code with the product, so that its
// figures can check the product's. A token is four bytes of text. What the
// model says is up to a Brain, and is no evidence of detection quality.
package sim

import "encoding/json"

// Brain decides a reply from the request alone. It is called concurrently.
type Brain func(Conversation) Answer

// Conversation is a request, in the same form for every protocol.
type Conversation struct {
	Model  string
	System string
	// Tools holds the names of the tools.
	Tools []string
	// Opening holds the text blocks of the first user message, the task last.
	Opening []string
	Turns   []Turn
}

// Turn is an earlier reply and what the client answered. User text that
// follows no reply, or follows another note, is a Turn with only a Note.
type Turn struct {
	Text  string
	Calls []Call
	Note  string
}

// Call is a tool call. Result and IsError are unused in an Answer.
type Call struct {
	Name string
	// Arguments is JSON, unless the Brain means it to be malformed.
	Arguments string
	Result    string
	IsError   bool
}

// Answer is what the model says next.
type Answer struct {
	Text   string
	Calls  []Call
	Refuse bool
}

// obj is a JSON object on its way out.
type obj = map[string]any

func marshal(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // Only this package's own values are encoded.
	}
	return data
}

func tokens(text string) int64 { return int64(len(text)+3) / 4 }
