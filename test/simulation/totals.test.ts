import t from 'tap'
import { simulateTotals } from './totals.ts'

t.setTimeout(600_000)

const seedCount = Number(process.env.TOTALS_SEEDS ?? 5)

t.test('with confirm: totals, every reversal is confirmed, and none falsely', async (t) => {
  const seenOutcomes = new Set()
  for (let seed = 2; seed <= 2 * seedCount; seed += 2) {
    const { violations, outcomes } = await simulateTotals({ seed, operations: 200 })
    t.same(violations, [], `seed ${seed}`)
    for (const outcome of outcomes.keys()) seenOutcomes.add(outcome)
  }
  for (const outcome of [
    '0400 lying-reversal',
    '0400 25',
    '0500 silence',
    'DE66 1',
    'DE66 2',
    'repeated reversal',
    'reversal of ANULACION',
    'reversal of AJUSTE',
    'batch with partial totals',
  ])
    t.ok(seenOutcomes.has(outcome), outcome)
})

t.test('with completePurchases, each approved purchase is posted once, unless it was reversed', async (t) => {
  const seenOutcomes = new Set()
  for (let seed = 2; seed <= 2 * seedCount; seed += 2) {
    const { violations, outcomes } = await simulateTotals({ seed, operations: 150, completePurchases: true })
    t.same(violations, [], `seed ${seed}`)
    for (const outcome of outcomes.keys()) seenOutcomes.add(outcome)
  }
  for (const outcome of ['0220 silence', 'purchase completed', 'purchase reversed before its completion'])
    t.ok(seenOutcomes.has(outcome), outcome)
})
