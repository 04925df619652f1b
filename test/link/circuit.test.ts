import t from 'tap'
import { waitUntil } from '../support/wait-until.ts'
import { buildRequest, startSignedOn } from './scenario.ts'

const circuitOpen = { kind: 'notWritten', reason: 'circuit_open' }
const healthyPan = '5555555555554444'
const buildPan = (index) => `${400_000 + index}0000000002`

t.test('echo, reversal and late responses neither keep the circuit closed nor close it', async (t) => {
  const { host, link, send, clock, changes, unmatched } = await startSignedOn(t)
  for (const stan of [1, 2, 3]) send(buildRequest(stan), 100 * stan)
  await clock.advanceWithIo(200)
  const respondToReversal = async (stan) => {
    const reversal = send(buildRequest(stan, '0400'))
    ;(await host.waitForRequest(stan)).respond()
    t.match(await reversal, { kind: 'answered' })
  }
  await respondToReversal(4)
  t.ok(host.listNetworkRequests('301').length > 0)
  t.equal(link.getStatus().circuit, 'closed')
  await clock.advanceWithIo(100)
  await respondToReversal(5)
  ;(await host.waitForRequest(1)).respond()
  await waitUntil('the late response arrives', () => unmatched.length === 1)
  t.same(await send(buildRequest(6)), circuitOpen)

  await clock.advanceWithIo(1000)
  for (const stan of [7, 8, 9]) {
    t.equal(link.getStatus().circuit, 'open')
    const trial = send(buildRequest(stan))
    t.same(await send(buildRequest(10 + stan)), circuitOpen, 'one trial request at a time')
    ;(await host.waitForRequest(stan)).respond({ 39: '05' })
    await trial
  }
  t.same(changes, ['up closed', 'up open', 'up closed'])
})

t.test('a trial that times out restarts the count of three responses', async (t) => {
  const { host, link, send, clock } = await startSignedOn(t)
  const completeTrials = async (...stans) => {
    for (const stan of stans) {
      const trial = send(buildRequest(stan))
      ;(await host.waitForRequest(stan)).respond()
      await trial
    }
    return link.getStatus().circuit
  }
  for (const stan of [1, 2, 3]) send(buildRequest(stan))
  await clock.advanceWithIo(3500)
  t.equal(await completeTrials(4, 5), 'open')
  send(buildRequest(6))
  await clock.advanceWithIo(2500)
  t.equal(await completeTrials(7, 8), 'open')
  t.equal(await completeTrials(9), 'closed')
})

t.test('a host that responds only to echoes gets at most two payments a second', async (t) => {
  const { host, send, clock } = await startSignedOn(t)
  for (const stan of [1, 2, 3]) send(buildRequest(stan, '0100', buildPan(stan)))
  await clock.advanceWithIo(2500)
  for (let stan = 4; stan < 204; stan++) {
    send(buildRequest(stan, '0100', buildPan(stan % 2 === 0 ? 1 : stan)))
    await clock.advanceWithIo(50)
  }
  t.equal(host.listRequests().length, 3 + 9 + 10)
})

for (const [description, failedPans] of [
  ['one card', ['5555555555550002', '5555555555550002', '5555555555550002']],
  ['one BIN', ['4111111111111111', '4111111111110002', '4111111111110010']],
]) {
  t.test(`timeouts of ${description} do not stop other cards`, async (t) => {
    const { host, send, clock } = await startSignedOn(t)
    for (const [index, pan] of failedPans.entries()) send(buildRequest(index + 1, '0100', pan))
    await clock.advanceWithIo(2500)
    t.same(await send(buildRequest(4, '0100', failedPans[0])), circuitOpen)
    for (const stan of [5, 6, 7]) send(buildRequest(stan, '0100', healthyPan))
    await host.waitForRequest(7)
    t.equal(host.listRequests().length, 6)
  })
}

t.test('a failed bank with many BINs cannot use the trial request of a healthy card', async (t) => {
  const { host, link, send, clock } = await startSignedOn(t)
  for (const stan of [1, 2, 3]) send(buildRequest(stan, '0100', buildPan(stan)))
  await clock.advanceWithIo(3500)
  for (const stan of [4, 5, 6]) send(buildRequest(stan, '0100', buildPan(1)))
  for (const stan of [7, 8, 9]) {
    const healthy = send(buildRequest(stan, '0100', healthyPan))
    ;(await host.waitForRequest(stan)).respond()
    t.match(await healthy, { kind: 'answered' })
  }
  t.equal(link.getStatus().circuit, 'closed')
})
