package sarifin

import "encoding/json"

// The part of SARIF 2.1.0 that is read. Snippets, code flows and fixes quote source, and are never decoded.

type document struct {
	Version string
	Runs    *[]run
}

type run struct {
	Tool struct {
		Driver     component
		Extensions []component
	}
	Invocations        []struct{ ExecutionSuccessful *bool }
	OriginalURIBaseIDs map[string]artifactLocation
	Artifacts          []struct{ Location artifactLocation }
	Results            *[]result
	rules              map[string]*rule
}

type component struct {
	Name, GUID           string
	Rules                []rule
	GlobalMessageStrings map[string]message
}

type rule struct {
	ID, Name                                string
	ShortDescription, FullDescription, Help message
	MessageStrings                          map[string]message
	DefaultConfiguration                    struct{ Level string }
	Relationships                           []struct{ Target reference }
	cwe                                     string
	Properties                              properties
}

// properties is a bag in which each tool puts what it likes.
type properties struct{ Tags, CWE json.RawMessage }

type reference struct {
	ID            string
	Index         *int
	ToolComponent *struct {
		Name, GUID string
		Index      *int
	}
}

type result struct {
	RuleID                     string
	RuleIndex                  *int
	Rule                       reference
	Kind, Level, BaselineState string
	Message                    message
	Locations                  []location
	RelatedLocations           []location
	AnalysisTarget             artifactLocation
	Taxa                       []reference
	Properties                 properties
}

type message struct {
	Text, ID  string
	Arguments []string
}

type location struct {
	PhysicalLocation struct {
		ArtifactLocation artifactLocation
		Region           struct{ StartLine, EndLine int }
	}
}

type artifactLocation struct {
	URI, URIBaseID string
	Index          *int
}

// element returns the list's element at an optional index, or nil.
func element[T any](list []T, index *int) *T {
	if index == nil || *index < 0 || *index >= len(list) {
		return nil
	}
	return &list[*index]
}
