package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-tf/sluice/internal/authz"
	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/grammar"
	"github.com/sluice-tf/sluice/internal/queue"
	"github.com/sluice-tf/sluice/internal/retry"
	"github.com/sluice-tf/sluice/internal/runner"
	"github.com/sluice-tf/sluice/internal/store"
)

// authorize reads the pull request, and decides whether the request may run on it.
func authorize(ctx context.Context, x *execution) (err error) {
	if err := checkServed(ctx, x); err != nil {
		return err
	}
	if !canCancelUnread(ctx, x) {
		if err := readSubject(ctx, x); err != nil {
			return err
		}
	}
	switch {
	case x.Trigger == ByAPI:
		err = checkCallSubject(*x.Call, x.pull, x.policy, x.Admission.Forks)
	case x.policy.Ignored:
		err = authz.Silent("repos.yaml does not serve this base branch")
	default:
		x.teams, err = authorizer(x).Authorize(ctx, authz.Request{
			Pull: x.pull, User: x.User, Invocation: x.Invocation, Comment: x.comment(), Autoplan: x.Trigger == ByPush, AwaitsApply: x.merged != nil,
		})
	}
	if err == nil && x.Invocation.Verb == grammar.Apply && x.Invocation.Reply == nil && x.awaitsMerge() {
		err = errors.New("this repository has `apply_on: merge`; merge the pull request, and its plans are applied")
	}
	x.admitted = err == nil
	return err
}

// checkServed refuses what needs no question to the forge. The server's
// settings may have changed since the request was accepted.
func checkServed(ctx context.Context, x *execution) error {
	inv := x.Invocation
	switch {
	case !x.Admission.Allowlist.Allows(x.Subject.Repo):
		return fmt.Errorf("%w; the platform team can add it", ErrNotAllowed)
	case x.Trigger == ByPush && x.Admission.NoAutoplan && len(x.found) == 0:
		return authz.Silent("autoplan is off, and the push outdates no plan")
	case x.Trigger == ByComment && inv.Reply == nil && !x.Grammar.Allows(inv.Verb.Name()):
		return fmt.Errorf("`%s` is turned off on this server, by `--allow-commands`", inv.Verb.Name())
	case x.Trigger == ByFreedLock:
		due, err := dueLocks(context.WithoutCancel(ctx), x)
		if err == nil && len(due) == 0 {
			err = authz.Silent("the pull request has been planned since, or no longer waits")
		}
		return err
	}
	return nil
}

// canCancelUnread reports whether the request is a cancel that need not read the
// pull request. That read may be the very one on which the command to be
// cancelled is stuck.
func canCancelUnread(ctx context.Context, x *execution) bool {
	if x.Invocation.Verb != grammar.Cancel || x.Config.TeamAuthz.Command != "" {
		return false
	}
	ahead, _ := x.Commands.Ahead(ctx, store.SubjectOf(x.pull.PullRef), x.command.ID) // after an error it is read
	return len(ahead) > 0
}

// readSubject finds out the subject's branches and head, and the rules that apply to it.
func readSubject(ctx context.Context, x *execution) error {
	if ref := x.Subject.Ref; ref != nil {
		x.pull.HeadRepo, x.pull.HeadBranch, x.pull.BaseBranch = x.pull.Repo, ref.Name, ref.BaseBranch
	} else if err := readPull(ctx, x); err != nil {
		return err
	}
	x.policy = x.Config.Policy(x.pull.Repo, cmp.Or(x.pull.BaseBranch, x.pull.HeadBranch))
	if x.pull.Open || x.Subject.Ref != nil {
		return nil
	}
	err := followMerge(ctx, x)
	if x.merged == nil {
		x.suspects.add(x.pull.PullRef)
	}
	return err
}

// readPull asks the forge for the pull request as it is now. Just after a
// webhook, the forge may not know of it yet, or still have the earlier head.
func readPull(ctx context.Context, x *execution) error {
	errBehind := errors.New("the forge still has the earlier head")
	err := retry.Do(ctx, func(err error, attempt int) (time.Duration, bool) {
		if errors.Is(err, errBehind) {
			return time.Second, attempt <= 3
		} else if x.Trigger == ByPush || x.Trigger == ByComment {
			return whileUnknown(err, attempt)
		}
		return 0, false
	}, func() error {
		if x.Trigger == ByPush {
			if newer, err := x.Commands.Followed(ctx, x.command.ID, string(ByPush)); newer || err != nil {
				return cmp.Or(err, error(queue.ErrSuperseded))
			}
		}
		pull, err := x.forge.Pull(ctx, x.Subject.key())
		if err != nil {
			return err
		}
		x.pull = pull
		if x.Trigger == ByPush && !x.Event.HasHead(pull.HeadCommit) {
			return errBehind
		}
		return nil
	})
	if errors.Is(err, errBehind) { // or there has been a later push, whose webhook is yet to come
		return nil
	}
	return err
}

// checkCallSubject is the admission of an API call, whose secret stands in for a user's rights.
func checkCallSubject(call Call, pull forge.Pull, policy config.Policy, allowForks bool) error {
	heads := []string{pull.HeadCommit, pull.HeadBranch, "refs/heads/" + pull.HeadBranch, fmt.Sprintf("refs/pull/%d/head", call.Pull)}
	switch {
	case !slices.Contains(heads, call.Ref): // or one pull request's approval would admit any commit
		return fmt.Errorf("Ref is not the head of pull request %d; give its branch or commit, or leave PR out", call.Pull)
	case pull.Fork && !allowForks:
		return errors.New("this server does not run pull requests from a fork")
	case policy.Ignored:
		return errors.New("repos.yaml does not serve this branch; check base_branch")
	}
	return nil
}

func authorizer(x *execution) authz.Authorizer {
	a := authz.Authorizer{Options: x.Admission, Directory: x.forge, Teams: x.host.Teams, Policies: x.Config.Policies}
	if x.Config.TeamAuthz.Command != "" {
		a.Script = func(ctx context.Context, teams []string) (bool, error) {
			return runTeamAuthz(ctx, x, runner.TeamCheck{Teams: teams})
		}
	}
	return a
}

// authorizeProject asks team_authz again, about one project of a commented command.
func authorizeProject(ctx context.Context, x *execution, p config.Project, root string) error {
	if x.Config.TeamAuthz.Command == "" || x.comment() == nil {
		return nil
	}
	pass, err := runTeamAuthz(ctx, x, runner.TeamCheck{
		Teams: x.teams, Paths: x.checkout.Paths(),
		Vars: map[string]string{"PROJECT_NAME": p.Name, "REPO_ROOT": root, "REPO_REL_PATH": p.Dir},
	})
	if pass || err != nil {
		return err
	}
	return authz.ScriptRefusal(x.User, x.Invocation.Verb)
}

func runTeamAuthz(ctx context.Context, x *execution, check runner.TeamCheck) (bool, error) {
	check.Job = x.job()
	pass, result, err := x.Runner.CheckTeams(ctx, check)
	if !pass && err == nil {
		x.log.Info("team_authz refused", "user", x.User, "error", result.Err, "output", result.Output)
	}
	return pass, err
}

// newRequirements returns the requirements as they stand for the running verb.
func newRequirements(ctx context.Context, x *execution) *authz.Requirements {
	switch {
	case x.merged != nil:
		return authz.RequirementsOfMerged(ctx, x.forge, *x.merged)
	case x.Trigger == ByDriftAPI, x.remediation() != nil:
		return authz.StrictRequirementsOfRef(x.pull.BaseBranch)
	case x.Subject.Ref != nil:
		return authz.RequirementsOfRef(x.pull.BaseBranch)
	}
	ignored := authz.IgnoredChecks{
		Verb: x.verb, StatusName: x.Replies.StatusName, OtherServers: x.Rules.IgnoredStatusNames,
		PreHookFailed: x.work != nil && x.work.preHookErr != nil,
	}
	r := authz.NewRequirements(ctx, x.forge, x.pull, ignored.Has)
	if x.Trigger == ByPush {
		r.LimitScriptWait(time.Second)
	}
	return r
}

// diverged returns the test for `undiverged`: whether the base has changed a project since a commit.
func diverged(ctx context.Context, x *execution, p config.Project, commit string) func() (bool, error) {
	return func() (bool, error) {
		files, err := x.work.clone.BaseChangesSince(ctx, commit)
		return len(files) > 0 && x.work.Touches(p, files), err
	}
}
