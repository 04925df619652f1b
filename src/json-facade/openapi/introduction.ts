import { namedFaults, testCards } from '../../issuer-sim/test-data.ts'

const faultDescriptions: Record<string, string> = namedFaults

const testCardRows = testCards.map(
  ({ pan, fault = '', outcome }) => `| \`${pan}\` | ${faultDescriptions[fault] ?? outcome} |`,
)

/** The Markdown at the top of /docs. */
export const introduction = `No retry charges twice, and every indeterminate operation ends reversed and confirmed against the issuer's ledger.

- Give each POST its own \`Idempotency-Key\`, and wait 5 s for the response, or 2.5 s more than your deadline if a response has \`Autorizador-Deadline-Ms\`.
- On a timeout, \`EN_VUELO\` or a 503, send the same request with the same key. Do not send a reversal instead.
- Branch on \`estado\`. Pay again with a new key only after \`RECHAZADA\`, \`INDETERMINADA\` (which never becomes approved) or \`REVERSADA\`. Do not fulfill an \`APROBADA\` that has a \`reverso\`.
- A request that is rejected with a 4xx sends nothing and leaves its key unused.

To send requests from this page, enter your API key under Authentication. The box takes the key alone, without the word \`Bearer\`. Each form has its own example \`Idempotency-Key\`: change it whenever you change the body.

**Test cards.** The simulated issuer of \`autorizador demo\` responds to these cards as follows. A real issuer does not.

| Card | Response |
|---|---|
${testCardRows.join('\n')}`
