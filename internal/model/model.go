// Package model describes a conversation with a language model in terms that
// hold for every provider: endpoints, prices, turns, replies and classified
// errors. It imports only the standard library; package provider speaks the
// wire protocols.
package model

import (
	"context"
	"encoding/json"
	"sync"
)

// Client calls one model. It is safe for concurrent use.
type Client interface {
	// Send makes one streamed attempt and never retries. An error is an
	// *Error, or the context's own.
	Send(ctx context.Context, req Request) (Reply, error)
}

// Request is a whole conversation so far. Providers bind their reasoning to
// what preceded it, so a later request may only add to an earlier one.
type Request struct {
	Prefix *Prefix
	// Task is the last block of the first user message.
	Task  string
	Turns []Turn
	// Team and Run fill {team} and {run} in the endpoint's headers.
	Team, Run string
	// OnStart, if set, is called at most once, when the response begins. From
	// then on other requests can read this one's prefix from the cache.
	OnStart func()
}

// Prefix is the part of a prompt that many agents have in common. Share it by
// pointer, and do not change it after its first use.
type Prefix struct {
	System string `json:"system"`
	Tools  []Tool `json:"tools"`
	// Shared holds user content blocks, each followed by a cache breakpoint.
	Shared []string `json:"shared,omitempty"`

	encodings sync.Map // string to func() (Encoding, error)
}

// Encoding is a Prefix in one wire protocol.
type Encoding struct {
	// Bytes is shared by every request and must not be changed.
	Bytes []byte
	// Key identifies the prefix to a provider that routes by cache key.
	Key string
}

// Encoded returns the prefix in the named protocol. It calls encode once for
// each name, however many agents ask at the same time.
func (p *Prefix) Encoded(protocol string, encode func(*Prefix) (Encoding, error)) (Encoding, error) {
	once, _ := p.encodings.LoadOrStore(protocol, sync.OnceValues(func() (Encoding, error) { return encode(p) }))
	return once.(func() (Encoding, error))()
}

// Tool is a function that the model may call. Providers are not asked to
// enforce Schema: the caller validates arguments itself.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
}

// Call is the model's request to run a tool.
type Call struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is what the model wrote, which need not be valid JSON.
	Arguments json.RawMessage `json:"arguments"`
}

// MarshalJSON stores malformed arguments as a JSON string, so that the reply
// can be saved and the arguments still fail validation once loaded.
func (c Call) MarshalJSON() ([]byte, error) {
	type plain Call
	if !json.Valid(c.Arguments) {
		quoted, err := json.Marshal(string(c.Arguments))
		if err != nil {
			return nil, err
		}
		c.Arguments = quoted
	}
	return json.Marshal(plain(c))
}

// Result answers one Call.
type Result struct {
	CallID  string `json:"call_id"`
	Text    string `json:"text"`
	IsError bool   `json:"is_error,omitempty"`
}

// Turn is one assistant turn and our answer to it.
type Turn struct {
	// Reply is Reply.Raw, unchanged. It is empty for a discarded turn, which
	// adds only its Note to the conversation.
	Reply json.RawMessage `json:"reply,omitempty"`
	// Results answers every call of the reply.
	Results []Result `json:"results,omitempty"`
	// Note is user text that follows the results. A reply without calls needs
	// one, unless it stopped with StopPause.
	Note string `json:"note,omitempty"`
}

// Stop says why the model stopped, and so what the caller does next.
type Stop string

// Only a reply that stopped with StopDone has Calls.
const (
	// StopDone is the end of a turn, with or without tool calls.
	StopDone Stop = "done"
	// StopTruncated means that the output limit was reached. Raw is empty.
	StopTruncated Stop = "truncated"
	// StopOverflow means that the context window is full: start afresh.
	StopOverflow Stop = "overflow"
	// StopPause asks for Raw to be sent back, with no results or note.
	StopPause Stop = "pause"
	// StopRefused means that the model or its provider declined the work.
	StopRefused Stop = "refused"
	// StopResend means that the output is unusable: discard it and send the
	// same request again, a bounded number of times. A stop reason that this
	// program does not know is reported this way.
	StopResend Stop = "resend"
)

// Reply is one complete response.
type Reply struct {
	// Raw is the assistant turn in the provider's own form, for Turn.Reply.
	// It is empty when there is nothing that may be replayed.
	Raw   json.RawMessage `json:"raw,omitempty"`
	Text  string          `json:"text,omitempty"`
	Calls []Call          `json:"calls,omitempty"`
	Stop  Stop            `json:"stop"`
	// Reason is the provider's own name for why it stopped.
	Reason string `json:"reason,omitempty"`
	// Refusal is the category of a refusal, "unspecified" if none was given.
	Refusal string `json:"refusal,omitempty"`
	Usage   Usage  `json:"usage"`
	// UsageKnown is false when the server reported no usage.
	UsageKnown bool     `json:"usage_known"`
	RequestID  string   `json:"request_id,omitempty"`
	Rate       RateInfo `json:"rate,omitzero"`
}
