//! Cancellation, deadlines and timeouts.

use std::time::{Duration, Instant};

use rowforge::{CancelToken, Error};

use crate::calls::{RESIZE, SAME_SIZE};
use crate::test_image::*;

#[test]
fn every_operation_obeys_a_token_a_deadline_and_a_timeout() {
    let (input, token) =
        (TestImage::random(&get_format::<[u8; 4]>(), [40, 9], 1), CancelToken::new());
    token.cancel();
    let hour = Duration::from_secs(3600);
    for (ops, expected) in [
        (create_widest_intrinsics().cancel_with(&token), Err(Error::Cancelled)),
        (create_widest_intrinsics().deadline(Instant::now()), Err(Error::DeadlineExceeded)),
        (
            create_widest_intrinsics().deadline(Instant::now()).timeout(hour),
            Err(Error::DeadlineExceeded),
        ),
        (
            create_widest_intrinsics().timeout(Duration::ZERO).deadline(Instant::now() + hour),
            Err(Error::DeadlineExceeded),
        ),
        (create_widest_intrinsics().timeout(hour).deadline(Instant::now() + hour), Ok(())),
        (create_widest_intrinsics().timeout(Duration::MAX), Ok(())),
    ] {
        for (name, call) in SAME_SIZE {
            assert_eq!(call(&ops, input.view(), input.clone().view_mut()), expected, "{name}");
        }
        let mut output = TestImage::random(&input.format, [50, 12], 2);
        assert_eq!(RESIZE(&ops, input.view(), output.view_mut()), expected);
        assert_eq!(ops.histogram::<4>(input.view()).map(drop), expected);
    }
}

#[test]
fn a_timeout_interrupts_a_blur_of_a_million_taps_per_pixel() {
    let input = TestImage::random(&get_format::<f32>(), [500_000, 8], 1);
    let ops = create_widest_intrinsics().timeout(Duration::from_millis(50));
    let result = ops.blur(input.view(), input.clone().view_mut(), 500_000.0);
    assert_eq!(result, Err(Error::DeadlineExceeded));
}
