//! Mails in the manner of those that sites send.

use super::*;

const TRACKED: &str = "https://click.example.net/c/9f8a7b6c5d4e3f2a1b0c";

#[test]
fn a_code_is_found_and_withheld_however_it_is_written() {
    for (subject, text, written, typed) in [
        ("739154 is your Shop code", "Welcome back.", "739154", "739154"),
        ("Shop: 739154", "Your verification code is in the subject.", "739154", "739154"),
        (
            "Hello",
            "Your verification code is 739154. It expires in 10 minutes.\n© 2027 Shop, 94107",
            "739154",
            "739154",
        ),
        (
            "Order 58213",
            "Enter this code to sign in:\n\n# **739 154**\n\nCall +1 202 555 0143.",
            "739",
            "739154",
        ),
        ("Sign in", "Your code:\n\n7 | 3 | 9 | 1 | 5 | 4\n", "9 | 1", "739154"),
        ("Hello", "G-739154 is your verification code.", "739154", "739154"),
        ("Hello", "Your confirmation code is below.\n\nK7Q-X2M\n", "K7Q", "K7QX2M"),
        ("Hello", "Your temporary code is 8f3kd92a", "8f3kd92a", "8f3kd92a"),
        ("Hello", "Your login code:\n\nPQWXZ\n", "PQWXZ", "PQWXZ"),
        ("Hello", "Your temporary login code is\nlamp-tiger-moss-oak\n", "tiger", "lamp-tiger-moss-oak"),
        ("Hello", "Your PIN is 2031", "2031", "2031"),
        ("Hello", "Use code 739154 to continue", "739154", "739154"),
        ("Hello", "OTP:7\u{200b}39\u{200b}154", "154", "739154"),
        ("Hello", "Your temporary password is: tr!cky#Pw", "cky", "tr!cky#Pw"),
        ("Hello", "Use this verification code to confirm your order: 739154", "739154", "739154"),
        ("Hello", "Your code is 739154. Enter it to confirm your booking.", "739154", "739154"),
        ("Hello", "Your Doorstep code is 739154. Enter it in order to go on.", "739154", "739154"),
        ("Hello", "Your verification code is #739154", "739154", "739154"),
        ("Hello", "Your verification code is 739154.It expires soon.", "739154", "739154"),
        ("Hallo", "Ihr Bestätigungscode lautet 739154.", "739154", "739154"),
        ("Bonjour", "Votre code de vérification : 739154", "739154", "739154"),
        ("Hola", "Tu código es 739154", "739154", "739154"),
        ("通知", "您的验证码为739154，5分钟内有效。", "739154", "739154"),
        (
            "Pay for your order",
            "To confirm your order of $24.00, use the security code 739154.",
            "739154",
            "739154",
        ),
    ] {
        let screen = Screen::of(subject, &[text]);
        assert_eq!((screen.code.as_deref(), screen.is_reset), (Some(typed), false), "{text}");
        let shown = screen.withhold(subject) + &screen.withhold(text);
        assert!(!shown.contains(written) && shown.contains("[withheld]"), "{shown}");
    }
    let reset = Screen::of("Hello", &["You asked to reset your password. Your code is 739154."]);
    assert!(reset.is_reset && reset.is_guarded);
    assert!(Screen::of("Reset your Example.com password", &["Your code is 739154."]).is_reset);
    let warned = "Your sign-in code is 739154. If you did not request this, change your password.";
    assert!(!Screen::of("Hello", &[warned]).is_reset);
}

#[test]
fn links_that_let_in_are_withheld() {
    for (subject, text) in [
        ("Reset your password", format!("[Go]({TRACKED})")),
        (
            "Hello",
            format!(
                "We received a request to reset your password.\n\n[Continue]({TRACKED})\n\nOr paste {TRACKED}x"
            ),
        ),
        ("Hello", format!("Click [here]({TRACKED}) to sign in.")),
        ("Hello", format!("Here is your magic link:\n\n<{TRACKED}>")),
        ("Sign in to Shop", format!("[Continue]({TRACKED})")),
        ("Passwort zurücksetzen", TRACKED.into()),
        ("Hello", "Go to https://example.com/accounts/reset/MQ/9f8a-7b/".into()),
        ("Hello", "https://example.com/login?token=9f8a".into()),
        ("Password reset", "Go to example.com/r/9f8a7b".into()),
    ] {
        let shown = Screen::of(subject, &[&text]).withhold(&text);
        assert!(!shown.contains("9f8a") && shown.contains("[withheld]"), "{shown}");
    }
}

#[test]
fn other_mail_stays_whole() {
    for (subject, text) in [
        (
            "Your flight XY123",
            "Confirmation code: K7QX2M\nBooking 739154\n[Check in](https://example.net/checkin?code=7)",
        ),
        ("Receipt 58213", &format!("Total $24.00, card ending 4242\nZip code 94107\n[Receipt]({TRACKED})")),
        ("Sale", "Use code SAVE20 at checkout, or promo code 739154."),
        (
            "Review",
            "Join the meeting: https://meet.example.net/j/8812345678901?pwd=a1b2c3d4e5f6g7\nPasscode: 739154",
        ),
        (
            "Statement",
            "Order: 58213\n\nWe never ask for your verification code. Call 1-800-555-0199, since 2019.",
        ),
        ("Build 4711 failed", "The exit code is 1337. See https://example.com/blog/how-to-reset-a-password"),
        ("Login page redesign", &format!("Here are the 120 drawings: {TRACKED}")),
        ("Your stay", "The door code is 7391."),
        ("Lunch", "Can you review my code by 2027-03-10? I asked for a new laptop."),
    ] {
        let screen = Screen::of(subject, &[text]);
        assert!(!screen.withholds && screen.withhold(text) == text, "{text}");
    }
    let receipt =
        format!("Order 58213\n[Receipt]({TRACKED}a)\n\nForgot your password? [Get help]({TRACKED}b)");
    let screen = Screen::of("Your order", &[&receipt]);
    assert!(
        !screen.is_guarded
            && screen.withhold(&receipt) == receipt.replace(&format!("{TRACKED}b"), "[withheld]")
    );
}
