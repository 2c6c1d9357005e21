"""The regressions of `benchmarks.real_tables`. The list was fixed before any of them was fitted."""

# Package/table: formula; family, "binary" or "multiclass"; then any of
#   sigma=<sigma_formula>, where=<rows to keep>, <new column>=<expression>.
# A new column called `trials` holds the trials, and one called `se` known standard errors.
# Dots in the names of columns are written as underscores, and `class` as `class_`.
_BCG = (
    "y=log(BCGTB / BCGVacc * NoVacc / NoVaccTB); "
    "se=sqrt(1 / BCGTB - 1 / BCGVacc + 1 / NoVaccTB - 1 / NoVacc)"
)
_TOOTHPASTE = "y=meanA - meanB; se=sqrt(sdA**2 / nA + sdB**2 / nB)"
_GUM = (
    "y=log(qt / (tt - qt) * (tc - qc) / qc); "
    "se=sqrt(1 / qt + 1 / (tt - qt) + 1 / qc + 1 / (tc - qc))"
)

MODELS = f"""
datasets/longley: Employed ~ GNP_deflator + GNP + Unemployed + Armed_Forces + Population + Year; gaussian
datasets/longley: GNP ~ Year + Population; gaussian
datasets/stackloss: stack_loss ~ Air_Flow + Water_Temp + Acid_Conc_; gaussian
datasets/mtcars: mpg ~ wt * hp; gaussian
datasets/mtcars: mpg ~ wt + C(carb); gaussian
datasets/trees: y ~ log(Girth) + log(Height); gaussian; y=log(Volume)
datasets/women: weight ~ height + I(height ** 2) + I(height ** 3); gaussian
datasets/swiss: Fertility ~ Agriculture + Examination + Education + Catholic + Infant_Mortality; gaussian
datasets/airquality: Ozone ~ Solar_R + Wind * Temp; gaussian
datasets/ToothGrowth: len ~ supp * C(dose); gaussian
datasets/pressure: pressure ~ poly(temperature, 5); gaussian
datasets/Formaldehyde: optden ~ carb; gaussian
datasets/freeny: y ~ lag_quarterly_revenue + price_index + income_level + market_potential; gaussian
datasets/USJudgeRatings: RTEN ~ INTG + DMNR + DILG + CFMG + DECI + PREP + FAMI + ORAL + WRIT + PHYS; gaussian
datasets/chickwts: weight ~ 0 + feed; gaussian
MASS/mammals: brain ~ body; gaussian
MASS/mammals: brain ~ body + I(body ** 2); gaussian
MASS/cement: y ~ x1 + x2 + x3 + x4; gaussian
MASS/Boston: medv ~ crim + zn + chas + nox + rm + dis + rad + tax + ptratio + lstat; gaussian
MASS/whiteside: Gas ~ Insul * Temp; gaussian
MASS/forbes: pres ~ bp; gaussian
MASS/Cars93: Price ~ Min_Price + Max_Price; gaussian
MASS/Cars93: MPG_city ~ Weight + C(Cylinders); gaussian
MASS/GAGurine: GAG ~ bs(Age, df=6); gaussian
carData/Prestige: prestige ~ income * type + education; gaussian
carData/USPop: population ~ year + I(year ** 2); gaussian
carData/Florida: BUCHANAN ~ GORE + BUSH + NADER + Total; gaussian
AER/USMacroG: consumption ~ gdp + dpi + invest + government; gaussian
AER/Electricity1955: cost ~ output + I(output ** 2) + fuel; gaussian
ISLR/Credit: Balance ~ Income + Limit + Rating + Cards + Student; gaussian
ggplot2/midwest: popadults ~ poptotal + popwhite + popblack; gaussian
DAAG/ais: lbm ~ wt * pcBfat; gaussian
DAAG/ais: bmi ~ ht + wt; gaussian
datasets/cars: dist ~ speed; gaussian; sigma=speed
datasets/InsectSprays: count ~ spray; gaussian; sigma=spray
MASS/mammals: brain ~ body; gaussian; sigma=log(body)
carData/Salaries: salary ~ rank + discipline + yrs_since_phd; gaussian; sigma=rank
dslabs/murders: total ~ population; gaussian; sigma=log(population)
AER/Grunfeld: invest ~ value + capital; gaussian; sigma=log(value)
HSAUR/BCG: y ~ Latitude; gaussian; {_BCG}
HSAUR/toothpaste: y ~ 1; gaussian; {_TOOTHPASTE}
HSAUR/smoking: y ~ 1; gaussian; {_GUM}
boot/motor: accel ~ bs(times, df=8); gaussian; se=sqrt(v)
HSAUR/BCG: y ~ 1 + (1 | Study); gaussian; {_BCG}
HSAUR/BCG: y ~ Latitude + Year + (1 | Study); gaussian; {_BCG}
HSAUR/toothpaste: y ~ 1 + (1 | Study); gaussian; {_TOOTHPASTE}
HSAUR/smoking: y ~ 1 + (1 | rownames); gaussian; {_GUM}
lme4/sleepstudy: Reaction ~ Days + (Days | Subject); gaussian
lme4/Dyestuff: Yield ~ 1 + (1 | Batch); gaussian
lme4/Penicillin: diameter ~ 1 + (1 | plate) + (1 | sample); gaussian
lme4/Pastes: strength ~ 1 + (1 | batch/cask); gaussian
lme4/cake: angle ~ recipe + temp + (1 | recipe:replicate); gaussian
nlme/Orthodont: distance ~ age * Sex + (age | Subject); gaussian
nlme/Machines: score ~ Machine + (1 | Worker/Machine); gaussian
nlme/Rail: travel ~ 1 + (1 | Rail); gaussian
nlme/Oxboys: height ~ age + I(age ** 2) + (age | Subject); gaussian
nlme/BodyWeight: weight ~ Time * C(Diet) + (Time | Rat); gaussian
nlme/MathAchieve: MathAch ~ SES + MEANSES + Minority + Sex + (1 | School); gaussian
datasets/ChickWeight: weight ~ Time * C(Diet) + (Time | Chick); gaussian
datasets/Loblolly: height ~ poly(age, 3) + (1 | Seed); gaussian
MASS/oats: Y ~ N + V + (1 | B/V); gaussian
MASS/petrol: Y ~ SG + VP + V10 + EP + (1 | No); gaussian
AER/Grunfeld: invest ~ value + capital + (1 | firm); gaussian
gapminder/gapminder: lifeExp ~ gdpPercap + pop + year + (1 | country); gaussian
MASS/Animals: brain ~ body; student_t
MASS/Animals: y ~ log(body); student_t; y=log(brain)
MASS/mammals: brain ~ body; student_t
MASS/hills: time ~ dist + climb; student_t
MASS/cpus: perf ~ mmin + mmax + cach + chmax; student_t
MASS/road: deaths ~ drivers + popden + rural; student_t
datasets/stackloss: stack_loss ~ Air_Flow + Water_Temp + Acid_Conc_; student_t
datasets/longley: Employed ~ GNP + Unemployed + Armed_Forces + Year; student_t
carData/Davis: weight ~ repwt * sex; student_t
carData/Davis: weight ~ height; student_t
carData/Duncan: prestige ~ income + education; student_t
carData/Florida: BUCHANAN ~ BUSH; student_t
carData/Leinhardt: infant ~ income + region; student_t
robustbase/starsCYG: log_light ~ log_Te; student_t
robustbase/telef: Calls ~ Year; student_t
robustbase/hbk: Y ~ X1 + X2 + X3; student_t
robustbase/coleman: Y ~ salaryP + fatherWc + sstatus + teacherSc + motherLev; student_t
wooldridge/ceosal1: salary ~ sales + roe; student_t
ggplot2/msleep: brainwt ~ bodywt; student_t
ggplot2/midwest: popwhite ~ poptotal; student_t
AER/CPS1985: wage ~ education + experience + gender; student_t; sigma=education
lme4/sleepstudy: Reaction ~ Days + (Days | Subject); student_t
nlme/Orthodont: distance ~ age + Sex + (1 | Subject); student_t
MASS/coop: Conc ~ Spc + (1 | Lab); student_t
AER/Grunfeld: invest ~ value + capital + (1 | firm); student_t
datasets/warpbreaks: breaks ~ wool * tension; poisson
datasets/InsectSprays: count ~ spray; poisson
datasets/quakes: stations ~ mag + I(mag ** 2) + depth; poisson
MASS/Insurance: Claims ~ C(District) + Group + Age + offset(log(Holders)); poisson
MASS/ships: incidents ~ type + C(year) + C(period) + offset(log(service)); poisson; where=service > 0
MASS/road: deaths ~ drivers + popden + rural; poisson
boot/breslow: y ~ C(age) + smoke + offset(log(n)); poisson
boot/cloth: y ~ x; poisson
carData/Ornstein: interlocks ~ assets + nation + sector; poisson
dslabs/murders: total ~ region + offset(log(population)); poisson
dslabs/murders: total ~ population + I(population ** 2); poisson
AER/DoctorVisits: visits ~ gender + age + income + illness + reduced; poisson
AER/RecreationDemand: trips ~ quality + ski + income + userfee + costC + costS + costH; poisson
AER/CreditCard: reports ~ age + income + expenditure + owner; poisson
DAAG/moths: A ~ habitat + log(meters); poisson
HistData/Nightingale: Disease ~ C(Year) + offset(log(Army)); poisson
ggplot2/midwest: popasian ~ percollege + popdensity + offset(log(poptotal)); poisson
MASS/epil: y ~ lbase * trt + lage + V4 + (1 | subject); poisson
lme4/grouseticks: TICKS ~ C(YEAR) + HEIGHT + (1 | BROOD) + (1 | LOCATION); poisson
mlmRev/Mmmec: deaths ~ uvb + offset(log(expected)) + (1 | region); poisson
vcd/VonBort: deaths ~ 1 + (1 | corps) + (1 | year); poisson
AER/Fatalities: fatal ~ beertax + unemp + offset(log(pop)) + (1 | state); poisson
MASS/quine: Days ~ Eth * Age + Sex + Lrn; negative_binomial
MASS/Traffic: y ~ limit + C(year); negative_binomial
MASS/epil: y ~ base + age + trt; negative_binomial
carData/Ornstein: interlocks ~ assets + nation; negative_binomial
carData/Florida: BUCHANAN ~ Total; negative_binomial
AER/NMES1988: visits ~ hospital + health + chronic + gender + school + insurance; negative_binomial
AER/RecreationDemand: trips ~ quality + ski + income + userfee + costC + costS + costH; negative_binomial
AER/PhDPublications: articles ~ gender + married + kids + prestige + mentor; negative_binomial
AER/Journals: subs ~ citations + price; negative_binomial
AER/CreditCard: reports ~ expenditure + income + owner + active; negative_binomial
COUNT/medpar: los ~ hmo + white + C(type); negative_binomial
COUNT/fishing: totabund ~ meandepth * period + offset(log(sweptarea)); negative_binomial
HSAUR/polyps: number ~ treat + age; negative_binomial
dslabs/murders: total ~ region + offset(log(population)); negative_binomial
MASS/epil: y ~ lbase + trt + (1 | subject); negative_binomial
lme4/grouseticks: TICKS ~ C(YEAR) + cHEIGHT + (1 | BROOD); negative_binomial
lme4/Arabidopsis: total_fruits ~ C(nutrient) * amd + (1 | popu); negative_binomial
COUNT/medpar: los ~ hmo + C(type) + (1 | provnum); negative_binomial
datasets/esoph: ncases ~ agegp + alcgp + tobgp; binomial; trials=ncases + ncontrols
MASS/menarche: Menarche ~ Age; binomial; trials=Total
MASS/menarche: Menarche ~ poly(Age, 3); binomial; trials=Total
MASS/snails: Deaths ~ Species + Exposure + Rel_Hum + Temp; binomial; trials=N
robustbase/carrots: success ~ logdose + block; binomial; trials=total
HSAUR/womensrole: agree ~ sex * education; binomial; trials=agree + disagree; where=agree + disagree > 0
HistData/Arbuthnot: Males ~ Year + Plague; binomial; trials=Males + Females
HistData/Nightingale: Wounds ~ C(Year); binomial; trials=Army
COUNT/titanicgrp: survive ~ age + sex + C(class_); binomial; trials=cases
vcd/SpaceShuttle: nFailures ~ Temperature; binomial; trials=6
dslabs/murders: total ~ region; binomial; trials=population
carData/Florida: MOOREHEAD ~ 1; binomial; trials=Total
boot/breslow: y ~ age + I(age ** 2) + smoke; binomial; trials=n
lme4/cbpp: incidence ~ C(period) + (1 | herd); binomial; trials=size
HSAUR/BCG: BCGTB ~ Latitude + (1 | Study); binomial; trials=BCGVacc
dslabs/murders: total ~ region + (1 | state); binomial; trials=population
AER/Fatalities: nfatal ~ beertax + unemp + (1 | state); binomial; trials=fatal
datasets/trees: Volume ~ log(Girth) + log(Height); gamma
datasets/airquality: Ozone ~ Solar_R + Wind + Temp; gamma
datasets/pressure: pressure ~ poly(temperature, 4); gamma
datasets/rock: perm ~ area + peri + roundness; gamma; roundness=shape
datasets/attenu: accel ~ mag + dist; gamma
MASS/mammals: brain ~ log(body); gamma
MASS/leuk: time ~ ag + wbc; gamma
MASS/cpus: perf ~ mmax + cach + syct; gamma
boot/nuclear: cost ~ date + log(cap) + ne + ct + pt; gamma
carData/UN: infantMortality ~ ppgdp + group; gamma
carData/USPop: population ~ year + I(year ** 2); gamma
AER/HousePrices: price ~ lotsize + bedrooms + bathrooms + stories + aircon; gamma
AER/Electricity1955: cost ~ log(output) + log(fuel); gamma
gapminder/gapminder: gdpPercap ~ lifeExp + pop + continent; gamma
lme4/sleepstudy: Reaction ~ Days + (1 | Subject); gamma
datasets/Indometh: conc ~ log(time) + (1 | Subject); gamma
datasets/Orange: circumference ~ poly(age, 2) + (1 | Tree); gamma
datasets/mtcars: am ~ wt; binary
datasets/infert: case ~ spontaneous + induced + education; binary
MASS/birthwt: low ~ age + lwt + C(race) + smoke + ht + ui; binary
MASS/Pima.tr: type ~ npreg + glu + bp + bmi + ped + age; binary
MASS/biopsy: class_ ~ V1 + V2 + V3 + V4 + V6 + V7; binary
MASS/crabs: sex ~ RW + CL; binary
carData/Mroz: lfp ~ k5 + k618 + age + wc + hc + lwg + inc; binary
carData/Cowles: volunteer ~ sex + neuroticism * extraversion; binary
carData/Wells: switch ~ arsenic * distance + education; binary
carData/TitanicSurvival: survived ~ sex * passengerClass + age; binary
AER/HMDA: deny ~ pirat + hirat + lvrat + phist + insurance; binary
AER/SwissLabor: participation ~ income + age + I(age ** 2) + youngkids + foreign; binary
AER/CreditCard: card ~ reports + income + owner + active; binary
ISLR/Default: default ~ balance + income + student; binary
ISLR/Wage: rich ~ age + education; binary; rich=wage > 250
DAAG/frogs: pres_abs ~ altitude + distance + NoOfPools + meanmin + meanmax; binary
openintro/email: spam ~ to_multiple + attach + dollar + winner + num_char + line_breaks; binary
ggplot2/midwest: inmetro ~ poptotal + percollege; binary
ggplot2/midwest: inmetro ~ popdensity + (1 | state); binary
MASS/bacteria: y ~ trt + week + (1 | ID); binary
mlmRev/Contraception: use ~ age + I(age ** 2) + urban + livch + (1 | district); binary
COUNT/medpar: died ~ los + age80 + C(type) + (1 | provnum); binary
datasets/iris: Species ~ Sepal_Length; multiclass
carData/Womenlf: partic ~ hincome + children; multiclass
carData/BEPS: vote ~ age + Blair + Hague + Kennedy + Europe * political_knowledge; multiclass
carData/Chile: vote ~ statusquo + income + population + sex; multiclass
carData/Salaries: rank ~ yrs_since_phd + yrs_service + discipline; multiclass
carData/UN: group ~ ppgdp; multiclass
AER/BankWages: job ~ education + minority; multiclass
AER/CPS1985: occupation ~ education + wage + gender; multiclass
ISLR/Auto: origin ~ mpg + displacement + weight; multiclass
ISLR/Wage: maritl ~ age + wage; multiclass
openintro/hsb2: prog ~ ses + write; multiclass
Ecdat/Fishing: mode ~ income + pbeach + pboat; multiclass
MASS/fgl: type ~ Na + Al; multiclass
carData/Womenlf: partic ~ hincome + children + (1 | region); multiclass
""".strip().splitlines()
