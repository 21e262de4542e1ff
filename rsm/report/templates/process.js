// A Gaussian process, from the numbers that its surface exports. The formulas are those of
// kernel.py, link.py and posterior.py, in rsm/fitting/gaussian_process.

function processAxes(response, settings) {
  const { middle, half } = response.process;
  return coded(response, settings).flatMap((x, j) => {
    const { levels, slider } = response.factors[j];
    if (!levels) return [(x - middle[j]) / half[j]];
    return Array.from({ length: levels }, (_, level) => (settings[slider] === level) - 1 / levels);
  });
}

function processTerms({ numeric, degree, pairs, kept, link }, axes) {
  const x = axes.filter((_, i) => numeric[i]);
  const curves = [x.map(() => 1), x];
  for (let d = 2; d <= degree; d++) {
    curves.push(x.map((u, i) => ((2 * d - 1) * u * curves[d - 1][i] - (d - 1) * curves[d - 2][i]) / d));
  }
  const products = pairs.map(([a, b]) => axes[a] * axes[b]);
  const varying = [...axes, ...curves.slice(2).flat(), ...products].map((term, i) => term * kept[i + 1]);
  return [...(link ? linkTerms(link, varying) : []), 1, ...varying];
}

function linkTerms([coefficients, bend, top, scale], varying) {
  const exact = Math.min(bend * dot(varying, coefficients), top);
  const [q, u] = [bend ? exact / bend : dot(varying, coefficients), Math.abs(exact) < 1e-6 ? 1e-6 : exact];
  const slope = Math.exp(u);
  return [(scale * q * q * (slope - Math.expm1(u) / u)) / u, ...varying.map((term) => slope * term)];
}

const stretched = ({ rates, warps }, axes) =>
  axes.map((x, i) => Math.sqrt(rates[i]) * (warps[i] ? Math.expm1(warps[i] * x) / warps[i] : x));

// The covariances of the stationary part, between a point and each run.
function stationary(process, draw, axes) {
  draw.points ??= process.runs.map((run) => stretched(draw, run));
  const [point, [gaussian, matern]] = [stretched(draw, axes), draw.sizes];
  return draw.points.map((other) => {
    let squared = 0;
    for (let i = 0; i < point.length; i++) squared += (point[i] - other[i]) ** 2;
    const r = Math.sqrt(process.sharpness * squared);
    return gaussian * Math.exp(-squared / 2) + matern * (1 + r + (r * r) / 3) * Math.exp(-r);
  });
}

function withRuns(process, draw, axes, terms) {
  process.terms ??= process.runs.map((run, i) => [...processTerms(process, run), ...process.shifts[i]]);
  const scaled = terms.map((term, i) => term * draw.variances[i]);
  return stationary(process, draw, axes).map((each, i) => each + dot(scaled, process.terms[i]));
}

function forwardSolve(lower, vector) {
  const solved = [];
  lower.forEach((row, i) => {
    let left = vector[i];
    for (let j = 0; j < i; j++) left -= row[j] * solved[j];
    solved.push(left / row[i]);
  });
  return solved;
}

function cholesky(process, draw) {
  const lower = [];
  process.runs.forEach((run, i) => {
    const column = withRuns(process, draw, run, process.terms[i]);
    const row = forwardSolve(lower, column);
    lower.push([...row, Math.sqrt(column[i] + draw.errors[i] - dot(row, row))]);
  });
  return lower;
}

function processMean(response, settings, block) {
  const { process } = response;
  const axes = processAxes(response, settings).map((x, i) => (process.used[i] ? x : process.rest[i]));
  const parts = process.draws.map((draw) => dot(stationary(process, draw, axes), draw.weights));
  const mean = sum(parts) / parts.length + dot(processTerms(process, axes), process.coefficients);
  return process.center + process.unit * mean + response.blocks[block].shift;
}

function processVariance(response, settings, block) {
  const [{ process }, axes] = [response, processAxes(response, settings)];
  const terms = [...processTerms(process, axes), ...response.blocks[block].row];
  const means = [];
  const variances = process.draws.map((draw) => {
    const cross = withRuns(process, draw, axes, terms);
    const explained = forwardSolve((draw.lower ??= cholesky(process, draw)), cross);
    const prior = draw.sizes[0] + draw.sizes[1] + dot(terms.map((t) => t * t), draw.variances);
    means.push(dot(cross, draw.weights) + draw.offset * terms[0]);
    return prior - dot(explained, explained);
  });
  const mean = sum(means) / means.length;
  const total = sum(variances) + sum(means.map((each) => (each - mean) ** 2));
  return (process.widening * process.unit ** 2 * Math.max(total, 0)) / means.length;
}
