import { spawn } from 'node:child_process'
import { EventEmitter, once } from 'node:events'
import { createInterface } from 'node:readline'
import { text } from 'node:stream/consumers'
import { fileURLToPath } from 'node:url'
import { waitUntil } from './wait-until.ts'

const cliPath = fileURLToPath(new URL('../../src/cli/main.ts', import.meta.url))

/** tap adds its loader to the NODE_OPTIONS of each child, which would slow every command down. */
export function spawnCli(args, { env, cwd } = {}) {
  return spawn('env', [`NODE_OPTIONS=${env?.NODE_OPTIONS ?? ''}`, process.execPath, cliPath, ...args], {
    cwd,
    env: { ...process.env, ...env },
  })
}

export async function runCli(args, options = {}) {
  const child = spawnCli(args, options)
  child.stdin.end(options.input)
  const [stdout, stderr, [code]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, 'close'),
  ])
  return { code, stdout, stderr }
}

/** Starts a command that keeps running, and kills it when `t` ends. */
export function startCli(t, args, options) {
  const child = spawnCli(args, options)
  const stderr = text(child.stderr)
  const exited = once(child, 'close').then(([code]) => code)
  t.teardown(() => {
    child.kill('SIGKILL')
    return exited
  })
  const lines = []
  const printed = new EventEmitter()
  createInterface(child.stdout).on('line', (line) => printed.emit('line', lines.push(line)))

  /** Resolves to the first line of stdout, past or future, that matches `pattern`. */
  async function waitForLine(pattern) {
    for (let index = 0; ; index++) {
      if (index === lines.length) await Promise.race([once(printed, 'line'), exited])
      if (index === lines.length)
        throw new Error(`the process exited without printing ${pattern}: ${await stderr}`)
      if (pattern.test(lines[index])) return lines[index]
    }
  }
  return { process: child, lines, waitForLine, exited }
}

export async function startServeProcess(t, configPath, options) {
  const daemon = startCli(t, ['serve', '--config', configPath], options)
  const addresses = JSON.parse(await daemon.waitForLine(/"msg":"listening"/))
  const waitUntilReady = () =>
    waitUntil('the daemon is ready', async () => (await fetch(`${addresses.http}/ready`)).ok)
  return { ...daemon, addresses, waitUntilReady }
}
