/**
 * Express middleware that asks Weir about each request, and lets it pass if no answer comes in time.
 *
 * @param {{url: string, token?: string, timeoutMs?: number}} options
 * @returns {import("express").RequestHandler}
 */
export function rateLimit({ url, token, timeoutMs = 1000 }) {
  return async (request, response, next) => {
    let answer, decision;
    try {
      answer = await fetch(`${url}/v1/check`, {
        method: "POST",
        headers: token ? { authorization: `Bearer ${token}` } : {},
        body: JSON.stringify({
          endpoint: request.baseUrl + request.path,
          method: request.method,
          attributes: { ip_address: request.ip },
        }),
        signal: AbortSignal.timeout(timeoutMs),
      });
      decision = /** @type {{delay_ms?: number}} */ (await answer.json());
      if (![200, 400, 413, 429].includes(answer.status)) throw new Error(`HTTP ${answer.status}`);
    } catch (error) {
      console.warn(`Weir does not answer: ${error}`);
      return next();
    }
    for (const [name, value] of answer.headers) {
      if (name.startsWith("ratelimit") || name === "retry-after") response.set(name, value);
    }
    // Failing open on a 400 would let an overlong path escape every limit.
    if (!answer.ok) response.sendStatus(answer.status);
    else if (decision.delay_ms) setTimeout(next, decision.delay_ms);
    else next();
  };
}
