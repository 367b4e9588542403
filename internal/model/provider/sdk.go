package provider

import (
	"context"
	"fmt"
	"net/http"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/bedrock"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/vertex"
	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/auditfleet/auditfleet/internal/model"
)

// postFunc sends the body of the attempt in ctx, and leaves the response open.
type postFunc func(ctx context.Context, path string) (*http.Response, error)

func openAIPost(e model.Endpoint, hc *http.Client, key string) postFunc {
	auth := openaioption.WithAPIKey(key)
	if e.Cloud == model.Azure {
		auth = openaioption.WithHeader("Api-Key", key)
	}
	// openai.NewClient would add keys and headers from the environment.
	sdk := &openai.Client{Options: []openaioption.RequestOption{
		openaioption.WithBaseURL(e.URL()), openaioption.WithHTTPClient(hc), openaioption.WithMaxRetries(0),
		openaioption.WithMiddleware(carryAttempt), auth,
	}}
	return func(ctx context.Context, path string) (res *http.Response, err error) {
		err = sdk.Post(ctx, path, nil, &res)
		return res, err
	}
}

func anthropicPost(ctx context.Context, e model.Endpoint, hc *http.Client, key string, getenv func(string) string) (postFunc, error) {
	// Credentials refresh themselves long after New has returned.
	auth, err := anthropicAuth(context.WithoutCancel(ctx), e, hc, key, getenv)
	if err != nil {
		return nil, err
	}
	// The order matters: a cloud adapter wraps the HTTP client, signs the body
	// that carryAttempt attached, and sets a base URL that ours must replace.
	sdk := anthropic.NewClient(
		option.WithoutEnvironmentDefaults(), option.WithoutOpenTelemetry(), option.WithMaxRetries(0),
		option.WithHTTPClient(hc), option.WithMiddleware(carryAttempt), auth, option.WithBaseURL(e.URL()),
	)
	return func(ctx context.Context, path string) (res *http.Response, err error) {
		err = sdk.Post(ctx, path, nil, &res)
		return res, err
	}, nil
}

func anthropicAuth(ctx context.Context, e model.Endpoint, hc *http.Client, key string, getenv func(string) string) (option.RequestOption, error) {
	switch id := e.Identity; {
	case id != nil:
		return option.WithFederationTokenProvider(option.IdentityTokenFile(id.TokenFile), option.FederationOptions{
			FederationRuleID: id.FederationRuleID, OrganizationID: id.OrganizationID,
			ServiceAccountID: id.ServiceAccountID, WorkspaceID: id.WorkspaceID,
		}), nil
	case e.Cloud == model.Azure:
		return option.WithHeader("X-Api-Key", key), nil
	case e.Cloud == model.Bedrock:
		return bedrockAuth(ctx, e.Region, key, getenv)
	case e.Cloud == model.Vertex:
		return vertexAuth(context.WithValue(ctx, oauth2.HTTPClient, hc), e, key)
	}
	return option.WithAPIKey(key), nil
}

func bedrockAuth(ctx context.Context, region, key string, getenv func(string) string) (option.RequestOption, error) {
	cfg := aws.Config{Region: region}
	switch id := getenv("AWS_ACCESS_KEY_ID"); {
	case key != "":
		cfg.BearerAuthTokenProvider = bedrock.NewStaticBearerTokenProvider(key)
	case id != "":
		cfg.Credentials = credentials.NewStaticCredentialsProvider(id, getenv("AWS_SECRET_ACCESS_KEY"), getenv("AWS_SESSION_TOKEN"))
	default:
		var err error
		if cfg, err = awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(region)); err != nil {
			return nil, fmt.Errorf("load the AWS credentials for Bedrock: %w", err)
		}
	}
	return bedrock.WithConfig(cfg), nil
}

func vertexAuth(ctx context.Context, e model.Endpoint, token string) (option.RequestOption, error) {
	creds := &google.Credentials{TokenSource: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token})}
	if token == "" {
		var err error
		if creds, err = google.FindDefaultCredentials(ctx, "https://www.googleapis.com/auth/cloud-platform"); err != nil {
			return nil, fmt.Errorf("load the Google credentials for Vertex: %w", err)
		}
	}
	return vertex.WithCredentials(ctx, e.Region, e.Project, creds), nil
}
