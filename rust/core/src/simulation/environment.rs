//! What a policy plays against.

use crate::kernel::Rows;
use crate::policy::Player;
use crate::search::Offer;
use crate::{Cancel, Error, Result};

/// What follows from a choice.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    /// What the policy is paid.
    pub reward: f64,
    /// The best mean reward on offer, less that of the choice.
    pub regret: f64,
}

/// A family of problems.
pub trait Environment: Send + Sync {
    /// The problem, and all its noise, that `seed` stands for.
    fn start(&self, seed: u64, cancel: &Cancel) -> Result<Box<dyn Episode>>;

    /// The number of choices, if a choice means the same thing in every round.
    fn choices(&self) -> Option<usize>;

    /// The rows and columns of a round's observation, for judging how long a round takes.
    fn shape(&self) -> (usize, usize);

    /// All of its contexts, if it draws them from data.
    fn contexts(&self) -> Option<Rows<'_>> {
        None
    }
}

/// One run of an environment.
pub trait Episode: Send {
    /// Moves to the next round.
    fn advance(&mut self) -> Result<()>;

    /// What this round shows.
    fn offer(&self) -> Offer<'_>;

    /// The outcome of a choice in this round.
    fn play(&self, choice: usize) -> Result<Outcome>;

    /// Plays some rounds, adding to the regret and to the plays of each choice, if they are kept.
    ///
    /// It lives here so that it is compiled for each kind of episode, with those above inlined.
    fn run(
        &mut self,
        player: &mut dyn Player,
        rounds: u64,
        regret: &mut f64,
        plays: &mut [i64],
        cancel: &Cancel,
    ) -> Result<()> {
        let mut total = *regret;
        for _ in 0..rounds {
            self.advance()?;
            let offer = self.offer();
            let choice = player.choose(&offer, cancel)?;
            let outcome = self.play(choice)?;
            player.observe(&offer, choice, outcome.reward)?;
            total += outcome.regret;
            if let Some(plays) = plays.get_mut(choice) {
                *plays += 1;
            }
        }
        *regret = total;
        Ok(())
    }
}

/// Checks that a policy chose one of `len` things.
#[inline]
pub fn check_choice(choice: usize, len: usize) -> Result<usize> {
    if choice < len {
        return Ok(choice);
    }
    Err(Error::must_be("the policy's choice", format_args!("from 0 to {}", len - 1), choice))
}
