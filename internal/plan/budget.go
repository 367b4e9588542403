package plan

import "math"

// verifierPercent of what a wave may spend is kept from the hunters.
const verifierPercent = 30

// critics is how many critics in a row must find nothing missing.
func (s *State) critics() int {
	if s.quick() {
		return 1
	}
	return 2
}

// left is how many more agents the budget allows.
func (s *State) left() int {
	if s.Budget == 0 {
		return math.MaxInt32
	}
	return s.Budget - len(s.Agents)
}

// free is what is left once the critics are set aside.
func (s *State) free() int {
	if s.Stage == Ended {
		return s.left()
	}
	return s.left() - (s.critics() - s.Agreed)
}

// hunterShare is how many hunters a wave may have.
func (s *State) hunterShare() int {
	rest := max(0, s.free())
	return rest - (rest*verifierPercent+99)/100
}

// underfunded reports whether the budget is too small for any agent to start.
func (s *State) underfunded() bool { return len(s.Agents) == 0 && s.left() < s.MinimumBudget() }

// MinimumBudget is the least budget with which the run may start: its reconnaissance, its critics
// and one verifier. It is zero when there is nothing to do.
func (s *State) MinimumBudget() int {
	switch {
	case s.Stage != Ended:
		recon := len(s.Briefs)
		if s.surveysLeft() {
			recon = max(recon, 1)
		}
		return recon + s.critics() + 1
	case s.judging():
		return 1
	}
	return 0
}
