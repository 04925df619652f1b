import t from 'tap'
import { card, createAdmission } from './support.ts'

const cases = [
  ['up to the limit, payments are admitted', [0, 50, 100], [false, false, false]],
  [
    'over the limit, payments are rejected while the count does not decrease',
    [101, 500, 500],
    [true, true, true],
  ],
  ['payments are admitted while the backlog drains', [900, 700, 500, 100], [true, false, false, false]],
  ['payments are rejected again when the drain stalls', [900, 700, 700, 600], [true, false, true, false]],
  [
    'an increase must drain before payments are admitted again',
    [900, 700, 2000, 800, 600],
    [true, false, true, true, false],
  ],
  ['the minimum of an earlier backlog is reset', [900, 200, 0, 900, 800], [true, false, false, true, false]],
]

for (const [name, counts, expected] of cases) {
  const { issuer, acquirePermit } = createAdmission({ maxUnansweredReversals: 100 })
  for (let timeoutCount = 0; timeoutCount < 3; timeoutCount++) issuer.reversalBacklog.recordTimeout(card, 0)
  const actual = counts.map((count) => {
    issuer.reversalBacklog.setPendingCount(count, 0)
    return acquirePermit() === undefined
  })
  t.same(actual, expected, name)
}
