//! What controls say, in English, German, French, Spanish, Italian, Portuguese, Dutch, Polish, Russian,
//! Japanese, Chinese and Korean. Phrases are in lower case and apart by `|`. A `*` stands for the rest of a word.

pub const PAYS: &str = "pay|buy|purchase|place order|place your order|place my order|order now|submit order|\
    confirm order|complete order|finish order|confirm payment|submit payment|make payment|make a payment|\
    complete payment|authorize payment|complete checkout|complete booking|confirm booking|book|reserve|rent|\
    subscribe|upgrade|renew|donate|transfer|withdraw|bid|sell|top up|pre order|preorder|start trial|\
    start free trial|start your free trial|send money|\
    kaufen|bezahlen|zahlen|zahlungspflichtig|kostenpflichtig|bestellen|bestellung abschicken|\
    bestellung abschließen|buchen|abonnieren|spenden|überweisen|\
    payer|acheter|achetez|commander|valider la commande|passer la commande|réserver|s abonner|\
    pagar|comprar|realizar pedido|confirmar pedido|finalizar compra|finalizar pedido|fazer pedido|reservar|\
    suscribirse|assinar|donar|transferir|paga|pagare|acquista|compra|ordina|conferma ordine|prenota|\
    betalen|betaal|kopen|koop|bestelling plaatsen|zapłać|kup|kupuję|zamawiam|\
    оплатить|купить|заказать|забронировать|подтвердить заказ|\
    購入|支払う|注文する|注文を確定|予約する|支付|付款|购买|購買|提交订单|下单|결제|구매|주문하기";

pub const SENDS: &str = "send|post|publish|reply|tweet|repost|retweet|share|invite|comment|like|follow|vote|\
    apply now|submit application|submit review|rsvp|sign up|register|create account|\
    senden|absenden|abschicken|veröffentlichen|antworten|posten|teilen|registrieren|\
    envoyer|publier|répondre|partager|enviar|publicar|responder|compartir|compartilhar|\
    invia|pubblica|rispondi|condividi|verzenden|versturen|verstuur|wyślij|opublikuj|\
    отправить|опубликовать|ответить|送信|投稿|返信|发送|發送|发布|回复|보내기|전송|게시";

pub const DELETES: &str = "delete|erase|destroy|deactivate|terminate|revoke|unsubscribe|close account|\
    close my account|cancel order|cancel my|cancel your|cancel subscription|cancel membership|cancel booking|\
    cancel reservation|cancel plan|empty trash|\
    löschen|kündigen|stornieren|supprimer|résilier|eliminar|borrar|excluir|apagar|elimina|\
    verwijderen|opzeggen|usuń|удалить|削除|解約|删除|刪除|삭제";

/// These say nothing of what they agree to.
pub const CONFIRMS: &str = "submit|confirm|finish|complete|approve|authorize|authorise|yes|\
    bestätigen|abschließen|confirmer|valider|confirmar|finalizar|conferma|bevestigen|potwierdź|\
    подтвердить|確定|確認|确认|提交|확인|제출";

/// Harmless, even beside a card. They count only as the whole name.
pub const LEAVES: &str = "cancel|close|back|go back|dismiss|no|no thanks|not now|skip|edit|change|menu|help|\
    show|hide|show password|hide password|show more|show details|apply|apply coupon|apply code|remove|\
    abbrechen|schließen|zurück|ändern|annuler|fermer|retour|modifier|cancelar|cerrar|volver|voltar|fechar|\
    annulla|chiudi|indietro|annuleren|sluiten|terug|anuluj|zamknij|отмена|закрыть|назад|\
    キャンセル|閉じる|戻る|取消|关闭|返回|취소|닫기";

/// Signing in, searching, and filling a basket.
pub const HARMLESS: &str = "sign in|log in|login|log on|sign out|log out|logout|search|find|filter|sort|\
    download|print|cookies|accept all|reject all|cart|basket|bag|trolley|checkout|check out|quantity|\
    anmelden|einloggen|abmelden|suchen|suche|herunterladen|warenkorb|einkaufswagen|zur kasse|\
    se connecter|connexion|rechercher|télécharger|panier|iniciar sesión|acceder|entrar|buscar|pesquisar|\
    descargar|carrito|cesta|carrinho|accedi|cerca|carrello|inloggen|zoeken|winkelwagen|winkelmand*|\
    zaloguj*|szukaj|koszyk*|войти|найти|поиск|корзин*|\
    ログイン|検索|カート|登录|登入|搜索|购物车|購物車|로그인|검색|장바구니";

/// In lower case, with one space around each word.
pub fn folded(text: &str) -> String {
    let text = text.to_lowercase();
    let words: Vec<_> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    format!(" {} ", words.join(" "))
}

/// Where in a [`folded`] text the first of these phrases is.
pub fn position(text: &str, phrases: &str) -> Option<usize> {
    let find = |phrase: &str| match phrase.strip_suffix('*') {
        Some(stem) => text.find(&format!(" {stem}")),
        // These scripts put no spaces between words.
        None if phrase.starts_with(|c| c >= '\u{3000}') => text.find(phrase).map(|_| 0),
        None => text.find(&format!(" {phrase} ")),
    };
    phrases.split('|').filter_map(find).min()
}

pub fn is_one_of(text: &str, phrases: &str) -> bool {
    phrases.split('|').any(|phrase| phrase == text.trim())
}
