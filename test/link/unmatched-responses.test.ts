import t from 'tap'
import { replyTo } from '../../src/iso/message.ts'
import { defaultFraming, frameBytes } from '../../src/iso/transport/framing.ts'
import { flushIo } from '../support/manual-clock.ts'
import { waitUntil } from '../support/wait-until.ts'
import { buildRequest, startSignedOn } from './scenario.ts'

const buildApproval = (stan) => replyTo(buildRequest(stan), { 39: '00' })

const floodFrames = {
  'unmatched 0110s': (connection, index) => connection.send(buildApproval(1000 + index)),
  'unmatched 0810s': (connection) => connection.send({ mti: '0810', fields: { 11: '000002' } }),
  'unsupported requests': (connection) => connection.send({ mti: '0500', fields: { 11: '000002' } }),
  'undecodable frames': (connection) => connection.write(frameBytes(defaultFraming, Buffer.from('garbage'))),
}

for (const [description, sendFrame] of Object.entries(floodFrames)) {
  t.test(
    `a flood of ${description} pauses reading, and the response behind it is not disconnected`,
    async (t) => {
      const { host, link, send, clock } = await startSignedOn(t)
      const outcome = send(buildRequest(1), 60_000)
      const { connection, respond } = await host.waitForRequest(1)
      for (let index = 0; index < 2500; index++) sendFrame(connection, index)
      respond()
      await waitUntil('reading is paused', () => link.unmatchedResponses.isReadingPaused)
      await flushIo()
      t.equal(link.getStatus().inFlight, 1, 'the response is not decoded yet')
      while (link.getStatus().inFlight > 0) await clock.advanceWithIo(100)
      t.match(await outcome, { kind: 'answered' })
    },
  )
}

t.test('a burst of unknown responses is delivered at 500 a second, and in full on stop', async (t) => {
  const { host, link, clock, unmatched } = await startSignedOn(t)
  const [connection] = host.connections
  for (let stan = 1; stan <= 1500; stan++) connection.send(buildApproval(stan))
  await clock.advanceWithIo(0)
  t.equal(unmatched.length, 200)
  await clock.advanceWithIo(1000)
  t.equal(unmatched.length, 700)
  await link.stop()
  t.equal(unmatched.length, 1500)
})

t.test('late approvals bypass the rate limits, even when a flood has filled the queue', async (t) => {
  const { host, link, send, clock, unmatched } = await startSignedOn(t)
  const lateCount = 3000
  for (let stan = 1; stan <= lateCount; stan++) send(buildRequest(stan), 100)
  const { connection } = await host.waitForRequest(lateCount)
  await clock.advanceWithIo(100)
  for (let index = 0; index < 12_000; index++)
    connection.send(replyTo(buildRequest(1 + (index % lateCount)), { 37: '999999999999', 39: '05' }))
  for (let stan = 1; stan <= lateCount; stan++) connection.send(buildApproval(stan))
  await clock.advanceWithIo(1000)
  t.ok(link.unmatchedResponses.droppedCount > 0)
  t.equal(unmatched.filter(({ fields }) => fields[39] === '00').length, lateCount)
})
