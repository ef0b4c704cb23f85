package steps

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sluice-tf/sluice/internal/hcp"
	"github.com/sluice-tf/sluice/internal/proc"
	"github.com/sluice-tf/sluice/internal/terraform"
	"github.com/sluice-tf/sluice/workflow"
)

// credentialsFile is where, below HOME, `terraform login` keeps tokens.
const credentialsFile = "/.terraform.d/credentials.tfrc.json"

// errNoAccess starts the errors of a request that the server would not send.
var errNoAccess = errors.New("the server cannot ask for the remote run")

// withHCP calls use with a client that can do just what the step's own
// Terraform can. The error is masked, since it may quote the service.
func (p *Project) withHCP(ctx context.Context, env workflow.Env, host string, use func(*hcp.Client) error) error {
	if !vouchedFor(env, host) {
		return fmt.Errorf("%w, which is on a host that it does not know; the platform team can name that in `--tfe-hostname`", errNoAccess)
	}
	token := p.token(ctx, env, host)
	if token == "" {
		return fmt.Errorf("%w without a token; give it `--tfe-token`, or have a step set the host's `TF_TOKEN_` variable", errNoAccess)
	}
	dialing, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	client, err := hcp.Dial(dialing, http.DefaultTransport, host, token)
	if err == nil {
		err = use(client)
	}
	if err != nil {
		return errors.New(p.masks.Mask(err.Error()))
	}
	return nil
}

// vouchedFor reports whether the server may send requests to a host, and link
// to it. A pull request chooses its backend, so only the server's own settings count.
func vouchedFor(env workflow.Env, host string) bool {
	own := env.Without(func(v workflow.Variable) bool { return v.Origin != workflow.Inherited })
	return host == "app.terraform.io" || host == "app.eu.terraform.io" || slices.ContainsFunc(own.Variables(), func(v workflow.Variable) bool {
		return terraform.HoldsToken(v.Name, host) || v.Name == "ATLANTIS_TFE_HOSTNAME" && strings.EqualFold(v.Value, host)
	})
}

// token finds a host's token where the step's Terraform does.
func (p *Project) token(ctx context.Context, env workflow.Env, host string) string {
	for _, v := range slices.Backward(env.Variables()) {
		if terraform.HoldsToken(v.Name, host) {
			return v.Value
		}
	}
	home, _ := env.Lookup("HOME")
	files := []string{home.Value + credentialsFile, home.Value + "/.terraformrc"}
	if p.Tool.Distribution.Command() == "tofu" {
		files = slices.Insert(files, 1, home.Value+"/.tofurc")
	}
	if chosen, _ := env.Lookup("TF_CLI_CONFIG_FILE"); chosen.Value != "" {
		files = []string{chosen.Value}
	}
	for _, file := range files {
		if token := terraform.ConfiguredToken(p.readAsStep(ctx, file), host); token != "" {
			return token
		}
	}
	return ""
}

// readAsStep returns a file of up to 4 MiB, or nil. A process of the step's reads
// it, from the project's directory, so that it is never one that the sandbox withholds.
func (p *Project) readAsStep(ctx context.Context, file string) []byte {
	content := bounded{limit: 4 << 20}
	if p.runBriefly(ctx, proc.Command{Path: "cat", Args: []string{"--", file}, Stdout: &content}) != nil {
		return nil
	}
	return content.data
}

// runBriefly runs a command of the server's own in the project's sandbox.
func (p *Project) runBriefly(ctx context.Context, cmd proc.Command) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	cmd.Tree, cmd.Dir, cmd.Env = p.Tree.Path("."), p.Tree.Path(p.Dir), append(p.Session.Environ(), cmd.Env...)
	cmd.Stderr, cmd.AwaitOutput = io.Discard, true
	return p.Session.Run(ctx, cmd)
}

// writeCredentials gives --tfe-token to a Terraform that is too old to read
// TF_TOKEN_ variables, through the credentials file in the steps' HOME. A step's
// own token is not written, since the command's other projects share that HOME.
func (p *Project) writeCredentials(ctx context.Context) error {
	tokens := terraform.Tokens(p.Environ)
	if p.Tool.ReadsTokenVariables() || len(tokens) == 0 {
		return nil
	}
	home, _ := p.env().Lookup("HOME")
	file := home.Value + credentialsFile
	const replace = `umask 077 && mkdir -p "${1%/*}" && printf %s "$CONTENT" >"$1.$$" && mv -f "$1.$$" "$1"`
	err := p.runBriefly(ctx, proc.Command{
		Path: "/bin/sh", Args: []string{"-c", replace, "sh", file}, Stdout: io.Discard,
		Env: []string{"CONTENT=" + terraform.WithTokens(p.readAsStep(ctx, file), tokens)},
	})
	if err != nil {
		return fmt.Errorf("%s needs `--tfe-token` in `~%s`, which cannot be written (%w); give the server a writable HOME, or use Terraform 1.2 or later", p.Tool, credentialsFile, err)
	}
	return nil
}
