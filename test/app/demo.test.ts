import { readdirSync } from 'node:fs'
import t from 'tap'
import { signIn } from '../console/support.ts'
import { runCli, startCli } from '../support/cli.ts'

const createEnvironment = (directory) => ({ TMPDIR: directory, NODE_DISABLE_COMPILE_CACHE: '1' })

/** Sends what a printed curl command would, so that the tests need no curl. */
function sendAsCurl(command) {
  const [, url, flags, body] = /^curl -i (\S+)((?: -H '[^']+')+) -d '([^']+)'$/.exec(command)
  const headers = [...flags.matchAll(/'([^:]+): ([^']+)'/g)].map(([, name, value]) => [name, value])
  return fetch(url, { method: 'POST', headers, body })
}

t.test('what the demo prints works, and Ctrl-C leaves nothing behind', async (t) => {
  const directory = t.testdir()
  const demo = startCli(t, ['demo'], { env: createEnvironment(directory) })
  const curl = await demo.waitForLine(/^curl /)
  const first = await sendAsCurl(curl)
  const responseText = await first.text()
  t.match(JSON.parse(responseText), { resultado: 'APROBADA' })
  const replay = await sendAsCurl(curl)
  t.same([replay.headers.get('idempotent-replayed'), await replay.text()], ['true', responseText])

  const [, admin, name, password] = /(http\S+) \(name (\S+), password (\S+)\)/.exec(
    await demo.waitForLine(/Console/),
  )
  const browser = await signIn(admin, { name, password })
  t.equal((await browser.json('/api/overview')).traffic.lastMinute.total, 1)
  t.equal((await fetch(/http\S+/.exec(await demo.waitForLine(/API reference/))[0])).status, 200)

  const [, faults, body] = /^curl (\S+) -d '(.+)'$/.exec(await demo.waitForLine(/sim\/faults/))
  const headers = { 'content-type': 'application/x-www-form-urlencoded' }
  t.ok((await fetch(faults, { method: 'POST', headers, body })).ok)
  t.equal((await sendAsCurl(curl.replace('-v1', '-v2'))).status, 202)
  await demo.waitForLine(/ 0610 /)

  const second = startCli(t, ['demo'], { env: createEnvironment(directory) })
  t.equal(
    (await sendAsCurl(await second.waitForLine(/^curl /))).status,
    200,
    'a second demo finds free ports',
  )

  for (const each of [demo, second]) {
    each.process.kill('SIGINT')
    t.equal(await each.exited, 0)
  }
  t.same(readdirSync(directory), [])
})

t.test('the tour ends REVERSADA, with no outstanding amount', async (t) => {
  const directory = t.testdir()
  const { code, stdout, stderr } = await runCli(['demo', '--tour'], { env: createEnvironment(directory) })
  t.same([code, stderr], [0, ''])
  t.same(stdout.match(/HTTP [^:]+: \w+|received it .+ is outstanding/g), [
    'HTTP 200: APROBADA',
    'received it once; 1250.00 is outstanding',
    'HTTP 200, replayed: APROBADA',
    'received it once; 1250.00 is outstanding',
    'HTTP 202: INDETERMINADA',
    'received it once; 1250.00 is outstanding',
    'HTTP 200: REVERSADA',
    'received it once; 0.00 is outstanding',
  ])
  t.same(readdirSync(directory), [])
})

t.test('with --hsm, the printed PIN request is approved before and after a key change', async (t) => {
  const demo = startCli(t, ['demo', '--hsm'], { env: createEnvironment(t.testdir()) })
  const curl = await demo.waitForLine(/^curl .+\/v1\/iso /)
  const sendForResult = async (command) => (await (await sendAsCurl(command)).json()).resultado
  t.equal(await sendForResult(curl), 'APROBADA')
  const [url] = /http\S+/.exec(await demo.waitForLine(/^curl -X POST/))
  t.match(await (await fetch(url, { method: 'POST' })).json(), { isAccepted: true })
  t.equal(await sendForResult(curl.replace('-v1', '-v2')), 'APROBADA')
  t.equal(await sendForResult(curl.replace('-v1', '-v3').replace('E00001', 'E00002')), 'RECHAZADA')
  demo.process.kill('SIGINT')
  t.equal(await demo.exited, 0)
})
