/** @typedef {Record<string, string | number | null | undefined>} Attributes */

/**
 * Express middleware that asks Weir about each request, and lets it pass if no answer comes in time.
 *
 * `attributes` gives what rules count by besides `ip_address`. An undefined value counts as absent.
 *
 * @param {{url: string, token?: string, timeoutMs?: number,
 *   attributes?: (request: import("express").Request) => Attributes | Promise<Attributes>}} options
 * @returns {import("express").RequestHandler}
 */
export function rateLimit({ url, token, timeoutMs = 1000, attributes }) {
  return async (request, response, next) => {
    let body, answer, decision;
    try {
      body = JSON.stringify({
        endpoint: request.baseUrl + request.path,
        method: request.method,
        attributes: { ip_address: request.ip, ...(await attributes?.(request)) },
      });
    } catch (error) {
      // Failing open here would let a request that breaks `attributes` escape every limit.
      return next(error);
    }
    try {
      answer = await fetch(`${url}/v1/check`, {
        method: "POST",
        headers: token ? { authorization: `Bearer ${token}` } : {},
        body,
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
