//! What the tests need inside the program: pause points and seeded randomness.

pub mod pause;
#[cfg(test)]
pub mod seeded;
