import t from 'tap'
import { waitUntil } from '../support/wait-until.ts'
import { buildFollowUp, buildRequest, buildReversal, startAcquirer } from './support.ts'

t.test("reverses a sale again if its void's reversal restores it", async (t) => {
  const scenario = await startAcquirer(t)
  const { bank, simulator, gateway } = scenario
  const sale = buildRequest({}, '0200')
  const saleVoid = buildFollowUp(sale, '0200', { 3: '020000' })
  for (const request of [sale, saleVoid]) t.equal(await bank.sendForCode(request), '00')
  const [saleRrn, voidRrn] = simulator.operations().map(({ rrn }) => rrn)
  const isReversed = async (rrn) =>
    (await gateway.store.queries.findByRrn(rrn)).reversal?.state === 'REVERSADA'

  simulator.script(({ fields }) => (fields[37] === voidRrn ? 'silence' : undefined))
  simulator.emit('lying-reversal')
  for (const request of [saleVoid, sale])
    t.equal(await bank.sendForCode(buildReversal(request, { 3: request.fields[3] })), '00')
  await waitUntil(
    "the sale's inquiry is repeated",
    () => simulator.messages({ mti: '0600', rrn: saleRrn }).length > 1,
  )
  t.notOk(await isReversed(saleRrn), 'the zero that the void causes does not confirm the reversal')
  simulator.script()
  await waitUntil('the void is reversed', () => isReversed(voidRrn))
  await waitUntil('the sale is reversed', () => isReversed(saleRrn))
  t.equal(simulator.standing(saleRrn), 0)
})
