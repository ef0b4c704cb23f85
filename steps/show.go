package steps

import (
	"context"
	"errors"
	"io"
	"path"

	"github.com/sluice-tf/sluice/internal/terraform"
	"github.com/sluice-tf/sluice/internal/worktree"
	"github.com/sluice-tf/sluice/workflow"
)

// showStep writes the plan as JSON to $SHOWFILE, for later steps to read.
type showStep struct {
	builtin
}

func (*showStep) run(ctx context.Context, p *Project, env workflow.Env) (workflow.Outcome, error) {
	return p.writeShowFile(ctx, env)
}

func (p *Project) writeShowFile(ctx context.Context, env workflow.Env) (workflow.Outcome, error) {
	file, err := p.Tree.Create(p.showFile())
	if err != nil {
		return workflow.Outcome{}, err
	}
	outcome, err := p.show(ctx, env, file)
	if err = errors.Join(err, file.Close()); err != nil {
		err = errors.Join(err, p.Tree.Remove(p.showFile())) // so that nothing takes a part for the whole
	}
	return outcome, err
}

// show writes the JSON of the saved plan, secrets and all.
func (p *Project) show(ctx context.Context, env workflow.Env, json io.Writer) (workflow.Outcome, error) {
	if stub, remote := p.stub(); remote {
		// Terraform can read its own stub, with a token from a credentials helper say.
		if err := p.showRemote(ctx, env, stub, json); stub.Speculative || !errors.Is(err, errNoAccess) {
			return workflow.Outcome{}, err
		}
	}
	return p.terraform(env, func(cli terraform.CLI) error {
		cli.Dir = p.Tree.Path(p.workingDir())
		tree, name := p.planLocation()
		return cli.Show(ctx, tree.Path(name), json)
	})
}

// workingDir returns the directory that has the plan's providers. Terragrunt runs
// Terraform in a copy of the module, somewhere in its cache.
func (p *Project) workingDir() string {
	const mostDirectories = 2000
	queue := []string{path.Join(p.Dir, ".terragrunt-cache")}
	for i := 0; i < min(len(queue), mostDirectories) && !p.exists(path.Join(p.Dir, ".terraform")); i++ {
		entries, _ := p.Tree.ReadDir(queue[i])
		for _, e := range entries {
			if e.Name() == ".terraform" {
				return queue[i]
			} else if e.IsDir() {
				queue = append(queue, path.Join(queue[i], e.Name()))
			}
		}
	}
	return p.Dir
}

// quiet returns the project as one that nobody watches.
func (p *Project) quiet() *Project {
	quiet := *p
	quiet.Watch = Watch{}
	return &quiet
}

func (p *Project) shown() bool {
	saved, err := p.Tree.Stat(p.planFile())
	if err != nil {
		return false
	}
	shown, err := p.Tree.Stat(p.showFile())
	return err == nil && !shown.ModTime().Before(saved.ModTime())
}

// planStart returns as much of $PLANFILE as tells its kind.
func (p *Project) planStart() []byte {
	tree, name := p.planLocation()
	file, err := tree.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 16<<10))
	return start
}

// planLocation returns where the saved plan is: $PLANFILE, unless it has been copied.
func (p *Project) planLocation() (*worktree.Tree, string) {
	if p.detached.tree != nil {
		return p.detached.tree, p.detached.name
	}
	return p.Tree, p.planFile()
}
